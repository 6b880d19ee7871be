"""ConCURL at a pace that gives a test time to interrupt it, without using the cores for that."""

import time

from training.learning.methods.concurl import ConCURL


class Paced(ConCURL):
    def forward(self, batch, moment):
        time.sleep(0.08)
        return super().forward(batch, moment)
