"""What looks at a fitted model from outside: scores and reports. Only this reads target labels."""
