"""Reading and writing files. No library's score type leaves these modules."""
