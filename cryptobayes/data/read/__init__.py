"""Files and frames to tables, series, bars and markets."""
