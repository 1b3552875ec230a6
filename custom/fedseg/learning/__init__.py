"""Networks, losses, learners, the one training loop, and scoring. Nothing here knows of a federation."""
