"""Write-once Parquet tables and their contracts."""
