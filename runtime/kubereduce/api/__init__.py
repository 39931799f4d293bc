"""What a program's `main` works with: the job and its datasets."""
