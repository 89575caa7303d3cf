// In a large job, a remote peer's own share of credit is too small to be of use. So half of the
// remote peers' room is lent to those that run short, and is called back as others need it.
#pragma once

#include "message/control.hpp"

namespace ferry {

class Lender {
 public:
  Lender(Links& links, Control& control)
      : control_(control), lends_(links.lendable_credit() > 0), unlent_(links.lendable_credit()) {}

  // For a message that would have gone eagerly with that much credit.
  void borrow(Peer& lender, size_t needed) {
    if (lends_ && lender.neighbour == nullptr && !std::exchange(lender.awaits_loan, true))
      control_.send(lender, LoanRequest{needed});
  }
  static void on_loan(Peer& lender, const Loan& loan) {
    lender.awaits_loan = false;
    lender.credit += loan.bytes;
  }

  void on_request(Peer& peer, const LoanRequest& request) {
    const size_t wanted = std::min(std::max(2 * peer.full_credit, 4 * request.needed), most_credit);
    size_t loan = std::min(wanted - std::min(wanted, peer.full_credit), unlent_);
    if (unlent_ < request.needed) {
      loan = 0;
      recall_oldest_loan(peer);
    }
    if (loan > 0 && peer.credit_lent == 0) borrowers_.push_back(&peer);
    unlent_ -= loan;
    peer.credit_lent += loan;
    peer.full_credit += loan;
    control_.send(peer, Loan{loan});
  }

  // What is still in use stays lent.
  void on_recall(Peer& lender, const LoanRecall& recall) {
    const size_t unused = std::min<size_t>(lender.credit, recall.bytes);
    lender.credit -= unused;
    control_.send(lender, LoanReturn{unused});
  }

  void on_return(Peer& borrower, const LoanReturn& returned) {
    recalled_ = nullptr;
    std::erase(borrowers_, &borrower);
    unlent_ += returned.bytes;
    borrower.credit_lent -= returned.bytes;
    borrower.full_credit -= returned.bytes;
    if (borrower.credit_lent > 0) borrowers_.push_back(&borrower);
  }

 private:
  // One at a time, so that recalls cannot outrun the messages that cause them.
  void recall_oldest_loan(const Peer& for_whom) {
    if (recalled_ != nullptr && !recalled_->lost) return;
    const auto oldest = std::ranges::find_if(
        borrowers_, [&](const Peer* peer) { return peer != &for_whom && !peer->lost; });
    if (oldest == borrowers_.end()) return;
    recalled_ = *oldest;
    control_.send(*recalled_, Credit{std::exchange(recalled_->credit_owed, 0)});
    control_.send(*recalled_, LoanRecall{recalled_->credit_lent});
  }

  Control& control_;
  const bool lends_;  // and so does every other rank
  size_t unlent_;
  std::vector<Peer*> borrowers_;  // the oldest loan first
  Peer* recalled_ = nullptr;
};

}  // namespace ferry
