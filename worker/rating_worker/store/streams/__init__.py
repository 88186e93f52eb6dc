"""What is published and consumed: changes, answers, receipts and dead letters."""
