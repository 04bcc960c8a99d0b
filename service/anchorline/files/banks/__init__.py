"""Banks from and to spreadsheets, and from the parameter files of other programs."""

from anchorline.files.banks.options import BankOptions
from anchorline.files.banks.reading import ImportedBank, read_bank
from anchorline.files.banks.writing import TableName, bank_tables, write_workbook

__all__ = ["BankOptions", "ImportedBank", "TableName", "bank_tables", "read_bank", "write_workbook"]
