	
BmixedJZ™knU~[r{xvŒ‰‚…zx~r}}‹oš‡Œš—sx‚‚€}ywr|d1`qJYY¡m|›|‡†’|‚_‡‘c„i’wt‚zŽˆ‡~‡„”…„•‹|œ‡