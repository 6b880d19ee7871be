"""What every layer needs: the data set, settings, seeds, errors, files and neighbours."""
