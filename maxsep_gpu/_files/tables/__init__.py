"""Tables in text, Parquet and JSON Lines files, or folders of them, read a batch at a time."""
