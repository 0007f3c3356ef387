"""What the commands do: it joins data sets, sensors, methods, scoring and files."""
