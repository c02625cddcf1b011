"""The worker: it claims jobs from the database, trains each in a child process, and stores the results."""
