"""Stands in for Ray's dashboard agent, without which a raylet stops. It ends with the raylet."""

import os
import time

if __name__ == "__main__":
    raylet = int(os.environ["RAY_RAYLET_PID"])
    while os.getppid() == raylet:
        time.sleep(1)
