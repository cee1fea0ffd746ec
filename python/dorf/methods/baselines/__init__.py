"""The published methods that dorf is compared with."""
