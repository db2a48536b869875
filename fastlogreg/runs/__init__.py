"""What the compiled textbook solvers and their NumPy reference share.

Argument checks, step settings, the order of the rows, stops and results. Nothing here computes a
loss, a gradient or an update.
"""
