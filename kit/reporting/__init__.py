"""Looking at results: the order of members and blends, their mistakes, and the HTML report."""
