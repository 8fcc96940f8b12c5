"""Responses, selection mechanisms and copulas: the interchangeable kernels of `modulated` and `copula`."""
