"""What a block of rows is (dense, CSR, device array), and where blocks live. Solvers ask for sums."""
