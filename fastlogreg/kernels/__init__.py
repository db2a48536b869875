"""Compiled code and the threads that run it. Nothing else imports Numba."""
