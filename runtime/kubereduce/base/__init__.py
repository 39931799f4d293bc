"""What every part needs: errors, progress, sizes and wording. It imports nothing else of ours."""
