"""The models: each gives its likelihood or estimating equations, its starts, its moments and its draws."""
