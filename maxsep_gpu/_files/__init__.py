"""Reading and writing files: arrays, tables and fitted models."""
