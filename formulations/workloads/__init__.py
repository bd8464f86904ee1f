"""Where instances come from: scenarios, logs and instance files."""
