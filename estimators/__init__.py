"""Sample-selection models: a table and a model in, a frozen result out."""
