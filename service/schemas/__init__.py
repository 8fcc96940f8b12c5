"""The documents that the service takes and gives, beside the estimators' own."""
