"""Plumbing that all packages share."""

import time

IMPORTED_AT = time.time()
"""The cache trusts only source files that are older than this."""
