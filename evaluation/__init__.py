"""The harness, studies, reports and the command line."""
