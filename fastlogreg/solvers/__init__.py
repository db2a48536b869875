"""Optimisers. They see a source and a penalty, never the data."""
