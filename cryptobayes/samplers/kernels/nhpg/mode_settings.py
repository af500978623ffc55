"""The constants of the search for modes, and of the jumps between them.

The jumps are exact whatever these are, which decide only how fast a chain visits the modes.
"""

# When two sets of state probabilities are of one mode

# They clash on a date if some state's probability differs by this much: both are sure, and differ.
CLASH = 0.8
# A switch date that wavers clashes on a few dates. Another segment clashes on more than this share.
MOST_CLASHES = 0.01

# The first look, after which most models need no search

FIRST_STARTS = 20
# If this share of the first starts end in the best one's mode, it has no serious rival.
AGREEMENT = 0.9
# States known this surely, on average, can trap a chain. Vaguer ones let the path move freely.
SHARP = 0.9
SHARPNESS_DRAWS = 50

# The search

# Some heavy modes turn up in only one random start of 300.
STARTS = 2000
# Enough for a short chain to reach the optimum beside its start.
SWEEPS_PER_START = 30
# A random start has about this many segments, evenly on a log scale: the range of real regimes.
SEGMENTS = (3, 25)
# In a short series, so many segments would be no segments at all.
HIGHEST_SWITCH_RATE = 0.25
# The chance that a start varies a good path, and is not random, rises evenly between these. Early
# starts explore, and the last quarter or so only look for the best modes' near rivals.
VARYING_CHANCE = (-0.2, 1.3)
# Rivals mostly differ by whole segments, so a varied stretch ends at a switch with this chance.
END_AT_SWITCH = 0.6
# Every jump evaluates the proposal at each mode, so their number is capped.
MAX_MODES = 30
# Nats below the best start. The score is rough, so this is far wider than MASS_WINDOW.
SCORE_WINDOW = 25.0

# The proposal

# Sweeps with the whole model before a survey. The Hamiltonian move is tuned again after each run.
WARM_UP_RUNS = (40, 60)
SURVEY_DRAWS = 150
SWEEPS_PER_DRAW = 2
IMPORTANCE_DRAWS = 500
# Nats below the heaviest mode. A lighter one would get no draw in a run of the usual length.
MASS_WINDOW = 12.0
# The stand-in likelihoods are flattened by this power, so that the proposal covers each mode.
FLATTENING = 0.85
# Likewise, no term is proposed as surely in or surely out.
LEAST_CHANCE = 0.01
# The masses are noisy, and a mode proposed too rarely is a trap, so they are raised to this power.
EVENING = 0.5
# Most jumps are refused after one pass of the filter, so several cost about as much as a sweep.
JUMPS_PER_SWEEP = 6
