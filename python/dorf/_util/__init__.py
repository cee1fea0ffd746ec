"""Plumbing that all packages share."""
