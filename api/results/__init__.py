"""What the Python interface returns, and the words and tables in which the command line prints it too."""
