"""The one path from any source of labels to the rows of a command.

`reading` runs it: `cells` or `lists` reads what the source holds, `classes` decides what those cells mean, `joining`
finds the row of each line, and `doubts` names the labels that look like mistakes.
"""
