"""Reading a Dockerfile into actions: its instructions, and the commands of each RUN."""
