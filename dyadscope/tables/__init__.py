"""The one reader and writer of tables: text with commas, semicolons or tabs, and workbooks."""

from dyadscope.tables.mapping import ColumnMap
from dyadscope.tables.reading import NoHeaderError, read_table, read_tables
from dyadscope.tables.table import Column, Table, column_key
from dyadscope.tables.writing import csv_text, print_csv, print_numbers, write_csv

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
