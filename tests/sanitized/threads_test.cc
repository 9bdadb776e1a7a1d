// The budgets, the scheduler, the users and the sessions, from many threads at once, under ThreadSanitizer.

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <random>
#include <thread>
#include <vector>

#include "core/base/errors.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/simulators/registry.h"
#include "server/quota/caller.h"
#include "server/sessions/sessions.h"

namespace pullback {
namespace {

using namespace std::chrono_literals;

absl::Status Never() { return absl::OkStatus(); }

void InThreads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

void Await(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 60'000 && !condition(); ++tries) std::this_thread::sleep_for(1ms);
  ASSERT_TRUE(condition());
}

TEST(Budget, RefusesByTheTightestLimitAndGivesTheNeed) {
  const auto server = std::make_shared<Budget>("the server", "--all", Bytes{100, kNoLimit});
  Reservation first(std::make_shared<Budget>("a user", "--each", Bytes{60, 5}, server));
  Reservation second(std::make_shared<Budget>("a user", "--each", Bytes{60, 5}, server));
  ASSERT_EQ(first.Resize("a call", {60, 5}), absl::OkStatus());
  EXPECT_EQ(first.Resize("a call", {60, 6}).message(),
            "a call needs 6 bytes of device memory, but a user may take 5 (--each), of which 0 are in use");
  EXPECT_EQ(
      second.Resize("a call", {41, 0}).message(),
      "a call needs 41 bytes of host memory, but the server may take 100 (--all), of which 60 are in use");
  EXPECT_FALSE(second.Resize("a call", {1e300 * 1e300, 0}).ok());
  EXPECT_EQ(server->used().host, 60);
}

TEST(Budget, NeverPassesItsLimitAndEndsEmpty) {
  const auto server = std::make_shared<Budget>("the server", "", Bytes{1000, 1000});
  InThreads(8, [&](int seed) {
    std::mt19937 random(seed);
    const auto user = std::make_shared<Budget>("a user", "", Bytes{400, 400}, server);
    for (int i = 0; i < 2000; ++i) {
      Reservation memory(user);
      memory.Resize("", {static_cast<double>(random() % 500) / 1.1, 1}).IgnoreError();
      memory.MoveTo("", std::make_shared<Budget>("a session", "", Bytes{200, 200}, user)).IgnoreError();
      EXPECT_LE(server->used().host, 1000);
      EXPECT_LE(memory.held().host, 400);
    }
  });
  EXPECT_EQ(server->used().host + server->used().device, 0);
}

TEST(Scheduler, BoundsWhatRunsAndLosesNoSlot) {
  Scheduler scheduler({.slots = 2, .quick_time = 200us, .quantum = 100us});
  std::atomic<int> finished = 0;
  InThreads(12, [&](int seed) {
    std::mt19937 random(seed);
    for (int call = 0; call < 40; ++call) {
      Scheduler::Turn turn(scheduler, std::to_string(seed % 3));
      const auto cancels = [&] { return random() % 20 == 0 ? absl::CancelledError() : absl::OkStatus(); };
      for (int slice = 0; slice < 5 && turn.Take(cancels).ok(); ++slice) {
        EXPECT_LE(scheduler.load().running, 4);
        std::this_thread::sleep_for(50us);
      }
      ++finished;
    }
  });
  EXPECT_EQ(finished, 480);
  EXPECT_EQ(scheduler.load().running + scheduler.load().waiting, 0);
}

TEST(Scheduler, AShortCallPassesLongOnesAndOneThatWaitsCanBeCancelled) {
  Scheduler scheduler({.slots = 1, .quick_time = 1h});
  Scheduler::Turn holder(scheduler, "ada");
  holder.MarkLong();
  ASSERT_EQ(holder.Take(Never), absl::OkStatus());
  std::atomic<bool> cancelled = false;
  const std::jthread waiter([&] {
    Scheduler::Turn turn(scheduler, "ada");
    turn.MarkLong();
    EXPECT_TRUE(absl::IsCancelled(turn.Take([&] { return cancelled ? absl::CancelledError() : Never(); })));
  });
  Await([&] { return scheduler.load().waiting == 1; });
  EXPECT_EQ(Scheduler::Turn(scheduler, "ada").Take(Never), absl::OkStatus());
  cancelled = true;
  Await([&] { return scheduler.load().waiting == 0; });
}

TEST(Scheduler, AUserWithManyCallsGetsNoMoreTurnsThanOneWithFew) {
  Scheduler scheduler({.slots = 1, .quick_time = 1h});
  Scheduler::Turn holder(scheduler, "many");
  ASSERT_EQ(holder.Take(Never), absl::OkStatus());
  std::vector<std::string> order;  // The one slot guards it.
  std::vector<std::jthread> calls;
  for (const char* user : {"many", "many", "many", "few", "few"}) {
    calls.emplace_back([&, user] {
      Scheduler::Turn turn(scheduler, user);
      EXPECT_EQ(turn.Take(Never), absl::OkStatus());
      order.emplace_back(user);
    });
    Await([&] { return scheduler.load().waiting == std::ssize(calls); });
  }
  holder.Leave();
  calls.clear();
  EXPECT_EQ(order, (std::vector<std::string>{"few", "many", "few", "many", "many"}));
}

TEST(Users, CountCallsAndDrain) {
  Users users({.host_memory = 1 << 20, .max_calls = 6, .user_calls = 2}, true, 1 << 20);
  Scheduler scheduler({});
  std::atomic<int> served = 0;
  const std::jthread closer([&] {
    Await([&] { return served > 500; });
    users.Close();
    EXPECT_TRUE(users.WaitForCalls(std::chrono::steady_clock::now() + 60s));
  });
  InThreads(10, [&](int i) {
    while (true) {
      absl::StatusOr<Users::Visit> visit = users.Enter(std::to_string(i % 4));
      if (absl::IsUnavailable(visit.status())) return;
      EXPECT_LE(users.open_calls(), 6);
      if (!visit.ok()) continue;
      Caller caller(*std::move(visit), scheduler, Never);
      served += static_cast<int>(caller.ReserveRun({300'000, 1}).ok() && caller.yield()().ok());
    }
  });
  EXPECT_EQ(users.budget().used().host, 0);
}

class ManySessions : public testing::Test {
 protected:
  // The schemas are made on first use, in code whose guards TSan cannot see.
  void SetUp() override { ASSERT_FALSE(AllSimulators().empty()); }

  std::shared_ptr<Session> New(const std::string& owner) {
    Scene scene;
    scene.simulator = "mpm";
    scene.settings = {{"grid", 16.0}, {"dt", 0.01}, {"steps", 1.0}};
    scene.inputs = {{"x", Tensor({1, 2}, {0.5, 0.5})}};
    const Runtime runtime{std::make_shared<ResidentArrays>(*device_), 1 << 20};
    return std::make_shared<Session>(NewId(), owner, Session::Contents{scene}, Placement{.cpu = runtime},
                                     budget_);
  }

  const std::unique_ptr<Device> device_ = NewCpuDevice({.threads = 1});
  const std::shared_ptr<Budget> budget_ = std::make_shared<Budget>("", "", Bytes{kNoLimit, kNoLimit});
  Sessions sessions_;
};

TEST_F(ManySessions, OfRolloutsFromOneVersionOnlyOneMovesTheState) {
  const std::shared_ptr<Session> session = New("");
  std::atomic<uint64_t> moves = 0;
  InThreads(6, [&](int /*thread*/) {
    for (int i = 0; i < 300; ++i) {
      const Session::Departure start = session->Depart({}, true).value();
      const absl::StatusOr<uint64_t> version = session->MoveState(start, SceneValues{});
      EXPECT_TRUE(version.ok() ? *version == start.contents.version + 1 : absl::IsAborted(version.status()));
      moves += static_cast<uint64_t>(version.ok());
    }
  });
  EXPECT_EQ(session->Read().version, 1 + moves);
}

TEST_F(ManySessions, MayGoWhileTheyAreInUseAndLeaveNothing) {
  // TSan cannot see the guards of the compiler's statics, which are not instrumented, so they are made first.
  ASSERT_EQ(New("")->Update({.inputs = {{"mass", Tensor(1)}}}, {}, false, std::nullopt), absl::OkStatus());
  InThreads(8, [&](int seed) {
    std::mt19937 random(seed);
    const std::string owner = std::to_string(seed % 2);
    for (int i = 0; i < 300; ++i) {
      sessions_.Add(New(owner), 4).IgnoreError();
      const Sessions::List all = sessions_.All();
      if (all.empty()) continue;
      const Session& chosen = *all[random() % all.size()];
      const absl::StatusOr<std::shared_ptr<Session>> used = sessions_.Use(owner, chosen.id());
      if (!used.ok()) continue;
      EXPECT_EQ(chosen.owner(), owner);
      Session& session = **used;
      const std::string tape = session.AddTape(std::make_shared<Tape>());
      EXPECT_EQ(session.Update({.inputs = {{"mass", Tensor(1.0 + i)}}}, {}, false, std::nullopt),
                absl::OkStatus());
      session.KeepOptimization(session.Depart().value(), {});
      session.FindTape(tape).IgnoreError();
      if (random() % 3 == 0) session.DeleteTape(tape).IgnoreError();
      if (random() % 5 == 0) session.ExpireTapes(Session::Clock::now());
      if (random() % 7 == 0) sessions_.Delete(owner, chosen.id()).IgnoreError();
      if (random() % 9 == 0) sessions_.Expire(Session::Clock::now());
      EXPECT_LE(sessions_.Of(owner).size(), 4);
    }
  });
  sessions_.Expire(Session::Clock::now() + 1s);
  EXPECT_TRUE(sessions_.All().empty());
  EXPECT_EQ(budget_->used().host + budget_->used().device, 0);
}

}  // namespace
}  // namespace pullback
