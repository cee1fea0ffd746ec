"""Findings as text, a page, tables for a paper, and figures."""
