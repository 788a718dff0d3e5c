"""Many scans: one runner, BIDS datasets and their summaries."""
