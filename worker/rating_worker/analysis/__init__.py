"""Reads history to answer questions about it. It changes nothing."""
