"""This package holds the pages for traces and their mappings."""
