"""The HTML report: figures and the page. It is given plain data and reads no file but its template."""
