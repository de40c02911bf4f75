"""The page of `maxsep label`. Every method is the library's; these modules only keep the state and carry it about.

| Module | One job |
| --- | --- |
| `server`, `guards` | the requests, and who may make them |
| `views` | the state as the page shows it |
| `labelling` | answers, skips, renamings and their undoing |
| `turns` | which row comes next |
| `pool` | the rows' texts, and the search in them |
| `keeper` | the sheet on disk, which is the only lasting state |
| `adviser`, `worker`, `learner` | when to pick and fit again, the process that does it, and its calls of the library |
| `exchange` | what passes between the two processes |
| `curve` | the accuracy of the fits so far |
| `static/` | the page itself |
"""
