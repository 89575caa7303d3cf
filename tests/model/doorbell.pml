/* The sleep flag and the doorbell (ShmLink::wake, ring, arm and disarm; Sleepers::sleep).
 *
 * Two neighbours each make changes that one rank waits for: seals, or receipts. A plain store stays
 * unseen by others for a while, during which its thread's later loads go ahead. Wakers pay for no
 * fence, so a ring can be missed. This shows that the rank always wakes, and that it needs its
 * sleep's limit only if it was falling asleep at the very moment of the change.
 *
 * tests/model/check defines one of the MUTANT_ names or none. */

#define WAKERS 2
#define CHANGES 2

bool asleep;
bool asleep_unseen; /* the sleeper's store of true */
bool awake_unseen;  /* and of false */
byte rings;         /* datagrams in the socket */
byte made[WAKERS], seen[WAKERS], taken[WAKERS];
bool raced; /* since the last look, a waker has read the flag with a store still unseen */

#define has_news (seen[0] > taken[0] || seen[1] > taken[1])

proctype waker(byte me) {
  bool flag;
  do
  :: made[me] < CHANGES ->
     made[me]++;
     atomic {
       flag = asleep;
       raced = raced || asleep_unseen || seen[me] < made[me]
     };
     if
     :: flag ->
        atomic { /* an exchange, which also waits for this thread's earlier stores */
          seen[me] == made[me];
          flag = asleep;
          asleep = false
        };
        rings = rings + flag
     :: else
     fi
  :: else -> break
  od
}

active proctype memory() {
end:
  do
  :: atomic { seen[0] < made[0] -> seen[0]++ }
  :: atomic { seen[1] < made[1] -> seen[1]++ }
  :: atomic { awake_unseen -> asleep = false; awake_unseen = false }
  :: atomic { asleep_unseen && !awake_unseen -> asleep = true; asleep_unseen = false }
  od
}

inline look() {
  atomic {
    found = has_news;
    taken[0] = seen[0];
    taken[1] = seen[1];
    raced = raced && (seen[0] < made[0] || seen[1] < made[1])
  }
}

inline sleep() {
  if
  :: rings > 0 -> rung = true
#ifndef MUTANT_ENDLESS_SLEEP
  :: timeout -> assert(raced) /* nothing else can move, so only the limit ends this sleep */
#endif
  fi
}

active proctype sleeper() {
  bool found, rung;
  do
  :: taken[0] + taken[1] == WAKERS * CHANGES -> break
  :: else ->
     look();
     if
     :: found
     :: else ->
        asleep_unseen = true;
#ifndef MUTANT_NO_LAST_LOOK
        look();
#endif
        if
        :: found
        :: else -> sleep()
        fi;
        atomic { !asleep_unseen -> awake_unseen = true }; /* stores to one word keep their order */
        if
        :: rung -> rings = 0; rung = false
        :: else
        fi
     fi
  od
}

init {
  atomic { run waker(0); run waker(1) }
}
