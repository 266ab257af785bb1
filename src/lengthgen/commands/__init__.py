"""What each subcommand of `lengthgen` does."""
