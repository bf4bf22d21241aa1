"""Start a Jupyter server and open the browser."""
