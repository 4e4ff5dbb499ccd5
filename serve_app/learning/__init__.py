"""Measuring a policy and fitting a better one, on recordings and on live traffic."""
