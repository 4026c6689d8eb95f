"""Estimates of the Hessian, their inverses, and when each is worth its cost."""
