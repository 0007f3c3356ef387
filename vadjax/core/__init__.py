"""What every other part builds on: clips, tables, footage, errors, plug-ins and files."""
