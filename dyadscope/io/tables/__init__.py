"""The one reader and writer of tables: text with commas, semicolons or tabs, and workbooks."""

from dyadscope.io.tables.mapping import ColumnMap
from dyadscope.io.tables.reading import NoHeaderError, read_table, read_tables
from dyadscope.io.tables.table import Column, Table, column_key
from dyadscope.io.tables.writing import csv_text, print_csv, print_numbers, write_csv

__all__ = [
    "Column",
    "ColumnMap",
    "NoHeaderError",
    "Table",
    "column_key",
    "csv_text",
    "print_csv",
    "print_numbers",
    "read_table",
    "read_tables",
    "write_csv",
]
