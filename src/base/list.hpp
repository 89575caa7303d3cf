// An intrusive list: insertion allocates nothing, and removal needs no search.
#pragma once

namespace ferry {

// Derive from one Linked for each list that an object can be on at the same time.
template <typename Tag = void>
class Linked {
 public:
  Linked() = default;
  // A copy is on no list. Lets containers of unlinked objects grow.
  Linked(const Linked& /*other*/) noexcept {}
  Linked& operator=(const Linked&) = delete;

  bool linked() const { return next_ != nullptr; }
  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    next_ = nullptr;
  }

 private:
  template <typename, typename>
  friend class List;

  Linked* previous_ = nullptr;
  Linked* next_ = nullptr;
};

template <typename Item, typename Tag = void>
class List {
  using Node = Linked<Tag>;

 public:
  // Reads ahead, so the loop's body may unlink the item that it was given, but no other.
  class Iterator {
   public:
    explicit Iterator(Node* node) : node_(node), next_(node->next_) {}
    Item& operator*() const { return static_cast<Item&>(*node_); }
    void operator++() { *this = Iterator(next_); }
    bool operator!=(const Iterator& other) const { return node_ != other.node_; }

   private:
    Node* node_;
    Node* next_;
  };

  List() { head_.previous_ = head_.next_ = &head_; }
  List(const List&) = delete;
  List& operator=(const List&) = delete;

  bool empty() const { return head_.next_ == &head_; }
  Item& front() { return static_cast<Item&>(*head_.next_); }
  Iterator begin() { return Iterator(head_.next_); }
  Iterator end() { return Iterator(&head_); }

  void push_back(Item& item) {
    Node& node = item;
    node.previous_ = head_.previous_;
    node.next_ = &head_;
    head_.previous_->next_ = &node;
    head_.previous_ = &node;
  }

  void push_front(Item& item) {
    Node& node = item;
    node.previous_ = &head_;
    node.next_ = head_.next_;
    head_.next_->previous_ = &node;
    head_.next_ = &node;
  }

  template <typename Test>
  Item* find(Test test) {
    for (Node* node = head_.next_; node != &head_; node = node->next_) {
      if (test(static_cast<Item&>(*node))) return static_cast<Item*>(node);
    }
    return nullptr;
  }

 private:
  Node head_;
};

}  // namespace ferry
