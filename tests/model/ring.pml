/* One sender's rings and slots (src/transport/shm/shm_link.hpp), with two readers.
 *
 * Memory is as weak as C++ and Arm allow. An atomic load may give any value that is no older than
 * the last one its thread saw. Nothing orders a plain access after another thread's except a
 * release store read by an acquire load, and a conflicting access that is not so ordered is an error.
 * To tell, each thread stamps its plain accesses with a clock, and knows how far the other's clock
 * has been released to it. The sender's clock is the number of its piece; a reader's, its receipt.
 *
 * tests/model/check defines SEAL_STORE, SEAL_LOAD, RECEIPT_STORE and RECEIPT_LOAD as the source
 * does, and one of the MUTANT_ names or none. */

#define relaxed 0
#define acquire 1
#define release 2
#define seq_cst 3

#define READERS 2
#define CELLS 2
#define SLOTS 2
#define LAPS 2 /* so that the seal's lap wraps, as it does at 65536 */
#define PIECES 5
#define NO_SLOT SLOTS

#define lap_of(position) (((position) / CELLS + 1) % LAPS)

/* A plain location, and the clocks of its latest accesses. */
typedef Plain {
  byte by_sender; /* which is also the data */
  byte by_reader[READERS]
};

/* One store to a seal. */
typedef Seal {
  byte lap;
  byte slot;
  byte clock
};

typedef Ring {
  Plain cell[CELLS];
  Seal seal[PIECES]; /* by position */
  byte written;
  byte receipt /* the latest store, which is also the reader's clock */
};

Ring ring[READERS];
Plain slot[SLOTS];
bool all_sent;

/* ---- The sender ---- */

byte released_by[READERS];
byte reclaimed[READERS];
byte slot_readers[SLOTS];

inline sender_writes(location) {
  assert(location.by_reader[0] <= released_by[0] && location.by_reader[1] <= released_by[1]);
  location.by_reader[0] = 0;
  location.by_reader[1] = 0;
  location.by_sender = piece
}

inline free_slot_of(store) {
  if
  :: store.slot == NO_SLOT
#ifdef MUTANT_FIRST_READER_FREES
  :: else -> slot_readers[store.slot] = 0
#else
  :: else -> slot_readers[store.slot]--
#endif
  fi;
  store.slot = 0; /* forgetting it keeps the search small */
  store.clock = 0
}

/* Loads a receipt that is newer than the last, though perhaps not the newest. */
inline reclaim(from) {
  ring[from].receipt > reclaimed[from];
  do
  :: reclaimed[from] < ring[from].receipt ->
     free_slot_of(ring[from].seal[reclaimed[from]]);
     reclaimed[from]++;
     if
     :: break
     :: skip
     fi
  :: else -> break
  od;
  if
  :: (RECEIPT_STORE & release) && (RECEIPT_LOAD & acquire) -> released_by[from] = reclaimed[from]
  :: else
  fi
}

#ifdef MUTANT_ONE_CELL_TOO_MANY
#define has_room(to) (ring[to].written - reclaimed[to] <= CELLS)
#else
#define has_room(to) (ring[to].written - reclaimed[to] < CELLS)
#endif

#define has_free_slot (slot_readers[0] == 0 || slot_readers[1] == 0)
#define is_published (slot_readers[published] > 0 && slot[published].by_sender == piece)

inline close_cell(to, in_slot) {
  sender_writes(ring[to].cell[ring[to].written % CELLS]);
  ring[to].seal[ring[to].written].lap = lap_of(ring[to].written);
  ring[to].seal[ring[to].written].slot = in_slot;
  ring[to].seal[ring[to].written].clock = piece;
  ring[to].written++;
  owed[to] = false
}

inline send_in_slot(to) {
  has_room(to) && owed[to] && (is_published || has_free_slot);
  if
  :: is_published
  :: else ->
     published = (slot_readers[0] == 0 -> 0 : 1);
     sender_writes(slot[published])
  fi;
  slot_readers[published]++;
  close_cell(to, published)
}

inline send_in_cell(to) {
  has_room(to) && owed[to] && !is_published && !has_free_slot;
  close_cell(to, NO_SLOT)
}

/* Every piece goes to the first reader, and some to the second too. */
active proctype sender() {
  byte piece, published;
  bool owed[READERS];
  do
  :: atomic { send_in_slot(0) }
  :: atomic { send_in_slot(1) }
  :: atomic { send_in_cell(0) }
  :: atomic { send_in_cell(1) }
  :: atomic { reclaim(0) }
  :: atomic { reclaim(1) }
  :: atomic {
       !owed[0] && !owed[1] && piece < PIECES;
       piece++;
       owed[0] = true;
       if
       :: owed[1] = true
       :: skip
       fi
     }
  :: atomic { !owed[0] && !owed[1] && piece == PIECES; all_sent = true; break }
  od
}

/* ---- The readers ---- */

#define mine ring[me]
#define position mine.receipt

/* Counts as a write too, which asks more of the protocol than the reader needs. */
inline reader_uses(location) {
  assert(location.by_sender <= released);
  assert(location.by_sender == mine.seal[position].clock);
  location.by_reader[me] = position + 1
}

/* A load may keep giving the lap before, which changes nothing so long as it is not taken for this. */
#define stale_lap (position < CELLS -> 0 : mine.seal[position - CELLS].lap)

proctype reader(byte me) {
  byte released;
  do
  :: atomic { /* peek, use and pop; the stamps, not the interleaving, show a conflict */
       position < mine.written && mine.seal[position].lap == lap_of(position);
       assert(stale_lap != lap_of(position));
       if
       :: (SEAL_STORE & release) && (SEAL_LOAD & acquire) -> released = mine.seal[position].clock
       :: else
       fi;
       reader_uses(mine.cell[position % CELLS]);
       if
       :: mine.seal[position].slot == NO_SLOT
       :: else -> reader_uses(slot[mine.seal[position].slot])
       fi;
       position++;
       released = 0 /* the next load releases as much */
     }
  :: all_sent && position == mine.written -> break
  od
}

init {
  atomic { run reader(0); run reader(1) }
}
