"""Bags and tables, read as streams of raw samples."""
