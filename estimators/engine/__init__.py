"""The likelihood engine that every family shares: design, passes over rows, Newton, search and covariance."""
