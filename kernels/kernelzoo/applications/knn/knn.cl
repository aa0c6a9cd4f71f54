// Each work item ranks the training points for one vector of queries.

#if PLACES <= 16
#define EACH_PLACE(place) UNROLL for (int place = 0; place < PLACES; place++)
#else
#define EACH_PLACE(place) for (int place = 0; place < PLACES; place++)
#endif

KERNEL(ITEMS) knn(const GLOBAL real *RESTRICT training, const GLOBAL whole *RESTRICT labels,
                  const GLOBAL real *RESTRICT columns, GLOBAL whole *RESTRICT predictions, int64 training_size,
                  int64 size, int64 stride) {
    const int64 i = ITEM * LANES;
    if (i >= size) return;
    realv squares[PLACES];
    wholev votes[PLACES];
    EACH_PLACE(place) {
        squares[place] = FAR;
        votes[place] = 0;
    }
    for (int64 j = 0; j < training_size; j++) {
        const realv square = squares_to(training + j * AXES, columns + i, stride);
        if (!ANY(square < squares[PLACES - 1])) continue;
        realv rising = square;
        wholev rising_vote = labels[j];
        EACH_PLACE(place) { // a point goes behind its equals, which came earlier
            const realv held = squares[place];
            const wholev vote = votes[place], moves = square < held;
            squares[place] = moves ? rising : held;
            votes[place] = moves ? rising_vote : vote;
            rising = moves ? held : rising;
            rising_vote = moves ? vote : rising_vote;
        }
    }
    wholev winner = votes[0], most = 0;
    EACH_PLACE(voter) {
        wholev count = 0;
        EACH_PLACE(other) count += (votes[other] == votes[voter]) & 1;
        const wholev wins = (count > most) | ((count == most) & (votes[voter] < winner));
        winner = wins ? votes[voter] : winner;
        most = wins ? count : most;
    }
    store_wholes(predictions + i, size - i, winner);
}
