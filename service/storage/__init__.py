"""What outlives the server: records in SQL, and tables in Parquet files."""
