"""Object detection: all that knows about boxes, from annotations to the saved detector."""
