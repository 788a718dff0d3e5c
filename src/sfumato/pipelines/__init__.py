"""From files to results and back: one module for each kind of job."""
